require("sbx").image(require("suites.swe_bench").RECIPE)
