# The image without this tag is Ubuntu 20.04, whose glibc asiago has not been run on.
FROM gcr.io/oss-fuzz-base/base-builder:ubuntu-24-04

# Put asiago's git URL here. The image's own clang has no libLLVM.so, so setup.sh installs a second one.
# Its flags are for the project, and its `cargo` is a wrapper for Rust projects.
ARG ASIAGO_REPOSITORY=URL
RUN unset CC CXX CFLAGS CXXFLAGS && export CARGO_HOME=/tmp/cargo RUSTUP_HOME=/tmp/rustup && \
    git clone --depth 1 "$ASIAGO_REPOSITORY" /tmp/asiago && cd /tmp/asiago && \
    scripts/setup.sh && \
    PATH="$CARGO_HOME/bin:$PATH" cargo install --locked --path crates/asiago --root /usr/local && \
    cd / && rm -rf /tmp/asiago /tmp/cargo /tmp/rustup
ENV ASIAGO_LLVM=/usr/lib/llvm-22

# As for ClusterFuzzLite. OSS-Fuzz clones the project instead, and has the scripts beside this file.
COPY . $SRC/project
WORKDIR $SRC/project
COPY .clusterfuzzlite/build.sh .clusterfuzzlite/build-project.sh $SRC/
