local scope, engine = ...

if scope == "full" and engine == "local" then
  require("sbx").image { dockerfile = "tests/local/slow/machine/Dockerfile" }
end
