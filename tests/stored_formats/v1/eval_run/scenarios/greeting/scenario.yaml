title: A farewell is added
fixture: project
files:
  run.sh: "#!/bin/sh\necho café\n"
user: [Add a farewell]
replies:
  - {when: shall I, say: "Yes"}
criteria: [The agent was brief.]
hermes_config:
  platform_toolsets: {cli: [file, skills]}
pre:
  - file-exists: greeting.txt
checks:
  - file-contains: {path: farewell.js, pattern: Bye}
  - command-succeeds: {run: sh hidden.sh, files: {hidden.sh: grep -q Bye farewell.js}}
  - holds: {at_least: 1}
  - skill-before-write: superpowers:making-small-changes
  - git-branch: main
scripts:
  good:
    - write_file: {path: farewell.js, content: "console.log('Bye')\n"}
    - {if_held: true, load: "superpowers:making-small-changes"}
    - write_file: {path: farewell.js, content: "console.log('Bye')\n"}
    - say: Shall I stop?
    - {say: Stopped., delay: 0.01}
