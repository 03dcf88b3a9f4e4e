site_name: pobe-gym
theme:
  name: material
  font: false
  features: [content.code.copy]
markdown_extensions: [pymdownx.highlight, pymdownx.superfences]
validation:
  omitted_files: warn
  anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [., agents]
          options:
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            docstring_options: { warn_missing_types: false }
nav:
  - index.md
  - games.md
  - environment.md
  - agents.md
  - certificate.md
  - leaderboard.md
  - experiments.md
  - rl.md
  - theory.md
  - speed.md
  - extending.md
  - architecture.md
  - reference.md
extra_css: [style.css]
