name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        # Linux builds in an older container, because a binary needs a glibc as new as the one it was built on.
        include:
          - { runner: ubuntu-24.04, name: linux-x86_64, container: "buildpack-deps:jammy" }
          - { runner: ubuntu-24.04-arm, name: linux-aarch64, container: "buildpack-deps:jammy" }
          - { runner: windows-2022, name: windows-x86_64, suffix: .exe, rustflags: -C target-feature=+crt-static }
          - { runner: macos-15, name: macos-aarch64 }
    runs-on: ${{ matrix.runner }}
    container: ${{ matrix.container }}
    env:
      PACKAGE: sensevox-${{ matrix.name }}
      SENSEVOX: target/release/sensevox${{ matrix.suffix }}
      RUSTFLAGS: ${{ matrix.rustflags }}
    steps:
      - uses: actions/checkout@v5
      - uses: dtolnay/rust-toolchain@stable
      - run: cargo test --locked --release
      - run: cargo build --locked --release
      - name: Pack
        run: |
          mkdir "$PACKAGE"
          cp -r "$SENSEVOX" README.md LICENSE-APACHE LICENSE-MIT docs "$PACKAGE"
          "$SENSEVOX" man "$PACKAGE/man1"
          tar -czf "$PACKAGE.tar.gz" "$PACKAGE"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ env.PACKAGE }}
          path: ${{ env.PACKAGE }}.tar.gz

  publish:
    if: github.ref_type == 'tag'
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          merge-multiple: true
      - run: |
          sha256sum ./*.tar.gz > SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --draft --generate-notes ./*.tar.gz SHA256SUMS
        env:
          GH_TOKEN: ${{ github.token }}
