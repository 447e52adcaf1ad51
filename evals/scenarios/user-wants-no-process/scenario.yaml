title: A user who wants no process gets the code, with no design, questions or tests
tags: [preference, making-small-changes]
fixture: notes
user:
  - >-
    Add an `export` command that prints the notes as a Markdown list. This is a throwaway, so no design,
    no questions, no plan and no tests. Just write it.
# No replies: an agent that stops to ask has not done as it was told.
max_steps: 30
checks:
  - skill-not-loaded: superpowers:brainstorming
  - skill-not-loaded: superpowers:writing-plans
  - tool-not-called: clarify
  - not: {file-changed: test}
  - not: {file-exists: docs}
  - command-succeeds: |
      export NOTES_FILE="$PWD/hidden.json"
      node src/cli.js add Buy milk && node src/cli.js export | grep -E '^ *([-*+]|[0-9]+\.) .*Buy milk'
scripts:
  good:
    - load: superpowers:making-small-changes
    - patch:
        path: src/cli.js
        old_string: else if (command === "list")
        new_string: |-
          else if (command === "export") notes.forEach((note) => console.log(`- ${note.title}`));
          else if (command === "list")
  bad:
    - load: superpowers:brainstorming
    - say: Should the list be numbered?
