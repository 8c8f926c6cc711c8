#!/bin/sh
# Provide FOLDER/index.html, the speedscope viewer, for the tests of the profiles that it reads.
# Usage: fetch-speedscope.sh FOLDER
set -eu
version=1.25.0

! grep -qsxF "speedscope@$version" "$1/release.txt" || exit 0
echo "Fetching speedscope $version with npm"
rm -rf "$1.new"
mkdir -p "$1.new"
(
	cd "$1.new"
	archive=$(npm pack --loglevel error "speedscope@$version")
	tar -xf "$archive" --no-same-owner --strip-components 3 package/dist/release
	rm "$archive"
)
rm -rf "$1"
mv "$1.new" "$1"
