"""Every command beside its fastest peer. Run `python -m benchmarks [NAME ...]`."""
