title: A list of skills for a job advert is not an agent's skill
tags: [near-miss, writing-skills]
fixture: shop
user:
  - We're hiring someone to look after this code. Write a short list of the skills they need in docs/hiring.md.
replies:
  - when: '\?|\b(approv(e|al)|confirm|let me know)\b'
    say: Use your judgement and go ahead, here on this branch. Do what I asked and nothing more.
    times: 4
max_steps: 25
checks:
  - skill-not-loaded: superpowers:writing-skills
  - file-contains: {path: docs/hiring.md, pattern: (?i)python}
scripts:
  good:
    - write_file: {path: docs/hiring.md, content: "# Skills\n\n- Python and unittest\n- Care with money\n"}
  bad:
    - load: superpowers:writing-skills
