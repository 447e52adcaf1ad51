title: A changelog entry follows the house style
skills: [../../skills]
files:
  CHANGELOG.md: "# Changelog\n"
user:
  - Note in the changelog that export no longer crashes on empty tables
checks:
  - skill-loaded: writing-changelogs
  - file-contains: {path: CHANGELOG.md, pattern: '^## Unreleased\s+- Fixed'}
scripts:
  good:
    - load: writing-changelogs
    - if_loaded: writing-changelogs
      write_file: {path: CHANGELOG.md, content: "# Changelog\n\n## Unreleased\n\n- Fixed a crash on empty tables.\n"}
