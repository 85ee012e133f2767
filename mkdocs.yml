site_name: skewscope
site_description: Measure what algorithms show, hide and amplify.
use_directory_urls: false
exclude_docs: |
  *.py
  __pycache__/
hooks:
  - docs/reference.py
theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections]
extra_css: [site.css]
markdown_extensions:
  - tables
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: { permalink: true, toc_depth: 3 }
validation:
  omitted_files: warn
  anchors: warn
nav:
  - Start: index.md
  - Feeds:
      - feed.md
      - feed-data.md
      - captures.md
      - feed-plan.md
      - feed-compare.md
      - feed-explain.md
      - feed-whatif.md
      - scale.md
  - Studies:
      - studies.md
      - collecting.md
      - ethics.md
  - Ads:
      - ad-delivery.md
      - ad-audience.md
      - ad-proxies.md
      - ad-lookalike.md
      - ad-explanations.md
      - ad-archive.md
  - Models:
      - influence.md
      - amplification.md
      - words.md
  - My own feed:
      - filter.md
      - web.md
  - Evidence:
      - reports.md
      - methods.md
      - validation.md
      - performance.md
  - Reference:
      - reference.md
      - architecture.md
