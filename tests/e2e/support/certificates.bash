# shellcheck shell=bash
# Throwaway certificates in $WORK.

# certificate_new NAME [AUTHORITY]: makes NAME.crt and NAME.key, for 127.0.0.1 and with the
# common name NAME. Without an authority, it is one.
certificate_new() {
    local signing=(-addext 'basicConstraints=critical,CA:TRUE')
    (($# == 1)) || signing=(-CA "$WORK/$2.crt" -CAkey "$WORK/$2.key")
    openssl req -config /dev/null -x509 -days 2 -nodes -newkey ec -subj "/CN=$1" \
        -pkeyopt ec_paramgen_curve:prime256v1 -keyout "$WORK/$1.key" -out "$WORK/$1.crt" \
        -addext subjectAltName=IP:127.0.0.1 "${signing[@]}" 2>/dev/null
}

# Makes `ca` and `server`, and has the commands, curl and the clients trust the former.
certificates_setup() {
    certificate_new ca
    certificate_new server ca
    export SSL_CERT_FILE=$WORK/ca.crt CURL_CA_BUNDLE=$WORK/ca.crt
}
