#!/bin/bash
# The image's health check. It speaks HTTP through bash, so that the image needs no curl.
set -eu
exec 3<>"/dev/tcp/127.0.0.1/${QIPFD_LISTEN##*:}"
printf 'GET /readyz HTTP/1.0\r\n\r\n' >&3
read -r _ status _ <&3
[[ $status == 200 ]]
