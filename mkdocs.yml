site_name: pobe-gym
theme:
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
  - Start: index.md
  - tutorial.md
  - lending_tutorial.md
  - How to:
      - games.md
      - tables.md
      - estimate.md
      - live.md
      - record.md
      - experiments.md
      - papers.md
      - adversaries.md
      - rl.md
      - generalist.md
      - extending.md
  - Reference:
      - environment.md
      - agents.md
      - contextual.md
      - leaderboard.md
      - speed.md
      - architecture.md
      - reference.md
  - Theory:
      - theory.md
      - certificate.md
      - certificate-proof.md
extra_css: [style.css]
