require("sbx").image { from = "debian:bookworm-slim" }
