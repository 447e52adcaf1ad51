# superpowers pipeline run examples/pipeline/release-notes.yaml
name: release-notes
budget_usd: 0.50

steps:
  - name: draft
    prompt: >
      Read changes.txt and write out/notes.md: a "# Release notes" heading, then one bullet for each change
      that a user would notice.
    gate: grep -q '^# Release notes' out/notes.md && grep -q '^- ' out/notes.md

  - name: announce
    prompt: Read out/notes.md and write out/announcement.txt, which summarizes it in under 280 characters.
    gate: |
      size=$(wc -c < out/announcement.txt) || exit 1
      echo "out/announcement.txt has $size characters"
      test "$size" -gt 0 && test "$size" -lt 280
    retries: 2
    budget_usd: 0.20
