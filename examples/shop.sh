#!/bin/sh
# A spreadsheet of SKUs and photos to a ZIP for a marketplace. Usage: shop.sh products.csv
#
# If it names photos that failed, replace those files and start it again. Only they are redone.
set -e
photomill run "$1" --recipe marketplace --out listings

# Cutouts in listings/needs-a-look are left out. listings/report.html shows them; copy the good ones up a folder.
python3 -m zipfile -c listings.zip listings/*.jpg
echo "listings.zip has $(ls listings/*.jpg | wc -l) photos. Those in listings/needs-a-look are not in it."
