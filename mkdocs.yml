site_name: lmpick
site_description: Regression with R's formulas, and the proven best subset of predictors.
theme:
  name: readthedocs
  highlightjs: false
validation:
  omitted_files: warn
  anchors: warn
nav:
  - index.md
  - Tutorial: tutorial.md
  - The data:
      - guides/exploring.md
      - guides/missing-values.md
      - guides/raw-tables.md
      - guides/time.md
      - guides/panels.md
      - guides/large-data.md
  - One model:
      - guides/fitting.md
      - guides/yes-no.md
      - guides/counts.md
      - guides/diagnostics.md
      - guides/standard-errors.md
      - guides/testing.md
      - guides/groups.md
  - Choosing predictors:
      - guides/methods.md
      - guides/shrinkage.md
      - guides/validation.md
      - guides/p-values.md
      - guides/stability.md
  - Using the result:
      - guides/predicting.md
      - guides/exporting.md
      - guides/tables.md
      - guides/report.md
  - Worked analyses:
      - analyses/hitters.md
      - analyses/houses.md
      - analyses/factors-and-missing-values.md
      - analyses/highway.md
      - analyses/women-and-mtcars.md
      - analyses/smoking.md
      - analyses/beer-tax.md
      - analyses/foster-mothers.md
      - analyses/diabetes.md
      - analyses/doctor-visits.md
  - Reference:
      - reference/api.md
      - reference/command-line.md
      - reference/formulas.md
      - reference/files.md
      - reference/fit.md
      - reference/checks.md
      - reference/selection.md
      - reference/shrinkage.md
      - reference/resampling.md
      - reference/pictures.md
      - reference/from-r.md
      - reference/exact-search.md
      - reference/benchmarks.md
      - architecture.md
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            inherited_members: true
            members_order: source
            filters: ["!^_", "!^record$"]
            docstring_section_style: list
            docstring_options:
              returns_multiple_items: false
              returns_named_value: false
