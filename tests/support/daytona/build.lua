-- Builds the Dockerfile on stdin, and prints the image's name.
print(require("sbx").image({ dockerfile = io.read "a" }).name)
