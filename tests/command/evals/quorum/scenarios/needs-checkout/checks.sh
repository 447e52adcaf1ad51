pre() {
    :
}

post() {
    check-transcript investigated
}
