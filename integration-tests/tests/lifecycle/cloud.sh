#!/bin/sh
# A cloud that refuses what a real one would. Each object is a file in the current folder.
#
#   NAME      the object's name
#   NEEDS     the address of an object that must exist for as long as this one points at it
#   RECORD    for a DNS record: its host and type
#   SETTINGS  for a gateway: text that must mention its own name
set -eu
: "${NEEDS:=0.0.0.0}" "${RECORD:=}" "${SETTINGS:=}"

refuse() {
  echo "$1" >&2
  exit 1
}

anywhere() { grep -qsx -- "$1" ./*; }

address() { sed -n 's/^address //p' "$NAME"; }

# put ADDRESS
put() {
  [ "$NEEDS" = 0.0.0.0 ] || anywhere "address $NEEDS" || refuse "nothing has the address $NEEDS"
  case $SETTINGS in
  "" | *"/gateways/$NAME/"*) ;;
  *) refuse "the settings are for another gateway" ;;
  esac
  printf 'address %s\nneeds %s\nrecord %s\nsettings %s\n' "$1" "$NEEDS" "$RECORD" "$SETTINGS" >"$NAME"
  echo "$1"
}

echo "$1 $NAME" >>.calls
if rm ".fail-$1" 2>/dev/null; then refuse "the service is having a bad day"; fi
case $1 in
create)
  [ ! -e "$NAME" ] || refuse "$NAME already exists"
  case $RECORD in
  *" CNAME") if anywhere "record ${RECORD% *} .*"; then refuse "a CNAME conflicts with other records"; fi ;;
  esac
  put "10.0.0.$(grep -c '' .calls)-$$"
  ;;
update) put "$(address)" ;;
delete)
  if anywhere "needs $(address)"; then refuse "$NAME is in use"; fi
  rm "$NAME"
  ;;
esac
