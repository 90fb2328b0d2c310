site_name: eigencut
site_description: Spectral clustering of large tables, embeddings, graphs, images and video
use_directory_urls: false  # So that the pages also open from disk.
hooks: [docs/hooks.py]
exclude_docs: |
  hooks.py
  __pycache__/
watch: [README.md, CHANGELOG.md, CONTRIBUTING.md, src]

nav:
  - Overview: README.md
  - tutorial.md
  - Your data: [tables.md, distances.md, texts.md, networks.md, cells.md, images.md, scale.md]
  - Using the result: [explain.md, report.md, levels.md, models.md, lasting.md, embedding.md]
  - Steering the result: [constraints.md, multiview.md, tuning.md]
  - Methods: [default.md, methods.md, benchmarks.md, reproductions.md]
  - Reference: [reference.md, command-line.md, scikit-learn.md]
  - Project: [CHANGELOG.md, CONTRIBUTING.md, architecture.md]

theme:
  name: material
  font: false  # The site loads nothing from other hosts.
  features: [navigation.sections, navigation.footer, toc.integrate]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: { permalink: true, toc_depth: 3 }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            # tests/test_docstrings.py checks the parameters, and allows one that needs no description.
            docstring_options: { warnings: false }
            docstring_section_style: list
            filters: ["!^_"]
            heading_level: 3
            inherited_members: true
            line_length: 90
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false
