name: Release

# A tag also drafts a release. A run by hand only builds the archives.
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
      matrix:
        include:
          # The oldest image, so that the programs run on older C libraries too.
          - { os: ubuntu-22.04, target: x86_64-unknown-linux-gnu, native: true }
          - { os: ubuntu-22.04-arm, target: aarch64-unknown-linux-gnu, native: true }
          - { os: macos-15, target: aarch64-apple-darwin, native: true }
          - { os: macos-15, target: x86_64-apple-darwin, native: false }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false

      - name: Install Rust
        run: |
          rustup toolchain install 1.95 --profile minimal --target "$TARGET"
          rustup default 1.95

      - name: Read the version, and check the tag against it
        run: |
          version=$(cargo metadata --locked --no-deps --format-version 1 | jq -r '.packages[0].version')
          if [[ $GITHUB_REF_TYPE == tag && $GITHUB_REF_NAME != "v$version" ]]; then
            echo "The tag is $GITHUB_REF_NAME, but Cargo.toml says $version." >&2
            exit 1
          fi
          echo "ARCHIVE=ztac-git-$version-$TARGET" >>"$GITHUB_ENV"

      - name: Build
        run: cargo build --locked --release --features wasi --target "$TARGET"

      - name: Self-test
        if: matrix.native
        run: '"target/$TARGET/release/ztac" doctor --self-test'

      - name: Pack
        run: |
          mkdir "$ARCHIVE"
          cp -R "target/$TARGET/release/"{ztac,ztac-git,ztac-call} README.md LICENSE-APACHE LICENSE-MIT docs "$ARCHIVE"
          COPYFILE_DISABLE=1 tar -czf "$ARCHIVE.tar.gz" "$ARCHIVE"

      - uses: actions/upload-artifact@v4
        with:
          name: archive-${{ matrix.target }}
          path: ztac-git-*.tar.gz
          if-no-files-found: error

  publish:
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          pattern: archive-*
          merge-multiple: true

      - name: Write the checksums
        run: sha256sum ztac-git-*.tar.gz | tee SHA256SUMS

      - uses: actions/upload-artifact@v4
        with:
          name: checksums
          path: SHA256SUMS

      - name: Draft the release
        if: github.ref_type == 'tag'
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes ztac-git-*.tar.gz SHA256SUMS
