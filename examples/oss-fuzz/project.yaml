language: c++
# Chooses the image that runs the fuzzers, which must be as new as the one in the Dockerfile.
base_os_version: ubuntu-24-04
