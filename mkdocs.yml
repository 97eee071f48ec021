# `make docs` builds the site with Zensical, which reads MkDocs' settings.
site_name: c2v
docs_dir: build/manual
site_dir: build/site
use_directory_urls: false # So that the pages open from a disk, without a server.

theme:
  font: false # They would come from Google.
  features: [navigation.sections, navigation.footer, content.code.copy]
extra_css: [site.css]
extra:
  generator: false

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      # GitHub's anchors, so that a link holds in the repository too.
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}

validation:
  not_found: warn
  anchors: warn

nav:
  - index.md
  - tutorial.md
  - Guides:
      - guides/input.md
      - guides/annotate.md
      - guides/cluster.md
      - guides/curate.md
      - guides/share.md
      - guides/read.md
      - guides/train.md
      - guides/generate.md
      - guides/evaluate.md
      - guides/extend.md
  - Reference:
      - reference/commands.md
      - reference/api.md
      - reference/conventions.md
      - reference/scores.md
      - reference/weights.md
      - reference/shards.md
      - reference/fdc.md
      - reference/checkpoints.md
  - Benchmarks:
      - benchmarks/index.md
      - benchmarks/geometry.md
      - benchmarks/data.md
      - benchmarks/models.md
  - About:
      - design.md
      - glossary.md
      - CHANGELOG.md
