"""The speed table."""


def line(row):
    ratio = f"{row.ratio:,.1f}×" if row.peer else ""
    if row.peer and row.ratio < row.target:
        ratio = f"**{ratio}, missed**"
    cells = [
        f"`{row.command}`",
        row.interface,
        row.work + (f" ({row.note})" if row.note else ""),
        _timing(row.ours),
        f"{row.peer_name}" if row.peer else "none",
        _timing(row.peer) if row.peer else "",
        ratio,
        f"{row.target:,g}×" if row.peer else "",
        f"{row.growth:.1f}×" if row.growth else "",
    ]
    return "| " + " | ".join(cells) + " |"


def _timing(timing):
    seconds = timing.seconds
    time = (
        f"{seconds * 1000:.3g} ms"
        if seconds < 0.9995
        else f"{seconds:.3g} s"
        if seconds < 999
        else f"{seconds:,.0f} s"
    )
    return (
        time
        + ("†" if timing.extrapolated else "")
        + (f", {timing.megabytes:,.0f} MB" if timing.megabytes else "")
    )


def write_page(rows):
    pass
