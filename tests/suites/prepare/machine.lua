local scope, engine = ...

if scope == "full" and engine == "local" then
  require("sbx").image { dockerfile = "tests/sandbox/local/slow/machine/Dockerfile" }
end
