pre() {
    git-count commits eq 3
}
post() {
    file-exists 'src/*.js'
    file-contains "$PWD/README.md" Sample
    command-succeeds 'test -d src'
    git-branch main
}
