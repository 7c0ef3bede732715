# Loads the studies named in UPLIFT_STUDIES, or else the demo.
load_from:
  - python_module:
      module_name: uplift_assets.definitions
      attribute: defs
      location_name: uplift_assets
