local scope = ...

if scope == "full" then
  require("sbx").image { dockerfile = "tests/sandbox/conformance/slow/programs/Dockerfile" }
end
