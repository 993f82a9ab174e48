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
        include:
          - { runner: ubuntu-24.04, name: linux-x86_64, tag: manylinux_2_28 }
          - { runner: ubuntu-24.04-arm, name: linux-aarch64, tag: manylinux_2_28 }
          - { runner: windows-2022, name: windows-x86_64, suffix: .exe, rustflags: -C target-feature=+crt-static }
          - { runner: macos-15, name: macos-aarch64 }
    runs-on: ${{ matrix.runner }}
    env:
      PACKAGE: sensevox-${{ matrix.name }}
      SENSEVOX: target/release/sensevox${{ matrix.suffix }}
      RUSTFLAGS: ${{ matrix.rustflags }}
    steps:
      - uses: actions/checkout@v5
      - uses: dtolnay/rust-toolchain@stable
      - name: Link for glibc 2.28
        if: matrix.tag
        run: |
          python3 -m venv "$RUNNER_TEMP/tools"
          "$RUNNER_TEMP/tools/bin/pip" install auditwheel cargo-zigbuild
          echo "$RUNNER_TEMP/tools/bin" >> "$GITHUB_PATH"
          "$RUNNER_TEMP/tools/bin/python" -c 'import ziglang; print(*ziglang.__path__)' >> "$GITHUB_PATH"
          for name in CC CARGO_TARGET_{X86_64,AARCH64}_UNKNOWN_LINUX_GNU_LINKER; do
            echo "$name=$PWD/.ci/glibc_2_28" >> "$GITHUB_ENV"
          done
      - run: cargo test --locked --release
      - run: cargo build --locked --release
      - name: Pack
        run: |
          mkdir "$PACKAGE"
          cp -r "$SENSEVOX" README.md LICENSE-APACHE LICENSE-MIT docs "$PACKAGE"
          "$SENSEVOX" man "$PACKAGE/man1"
          tar -czf "$PACKAGE.tar.gz" "$PACKAGE"
      - uses: astral-sh/setup-uv@v7
      - name: Build the wheel
        run: uv build --wheel --python 3.10 --config-setting "maturin.build-args=--compatibility ${{ matrix.tag || 'off' }}"
      - name: Check the wheel's symbols, the command's too
        if: matrix.tag
        run: auditwheel show dist/*.whl | tr '\n' ' ' | grep -E 'consistent with the following platform tag. "manylinux_2_(1.|2[0-8])_'
      - name: Transcribe with the wheel, on the oldest Python and a new one
        run: |
          for version in 3.10 3.14; do
            uv venv --clear --no-project --python "$version"
            uv pip install dist/*.whl
            uv run --no-project python -I python/tests/smoke.py
          done
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ env.PACKAGE }}
          path: ${{ env.PACKAGE }}.tar.gz
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ env.PACKAGE }}-wheel
          path: dist/*.whl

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
          sha256sum ./*.tar.gz ./*.whl > SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --draft --generate-notes \
            ./*.tar.gz ./*.whl SHA256SUMS
        env:
          GH_TOKEN: ${{ github.token }}
