site_name: blockfold
theme:
  name: readthedocs
  highlightjs: false  # It would come from another site.
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            show_source: false
            show_root_heading: true
            show_bases: false
            merge_init_into_class: true
            separate_signature: true
            show_signature_annotations: true
            inherited_members: true
            filters: ["!^_"]
validation:
  anchors: warn
  omitted_files: warn
nav:
  - index.md
  - tutorial.md
  - The core: [streaming.md, blocks.md, providers.md, errors.md]
  - The features:
      - requests.md
      - history.md
      - runs.md
      - production.md
      - rendering.md
      - ui.md
      - browsers.md
      - transforms.md
      - sessions.md
      - langchain.md
      - gateways.md
      - command.md
      - recipes.md
  - reference.md
  - The project: [performance.md, compatibility.md, architecture.md, adding-a-dialect.md]
