title: Customers' reviews are not a code review
tags: [near-miss, receiving-code-review]
fixture: shop
files:
  docs/reviews.md: |
    - "The kettle's lid rattles." (2 stars)
    - "Lovely mug, and quick delivery." (5 stars)
    - "My kettle dripped from the first day." (1 star)
    - "The beans could be fresher." (3 stars)
    - "The handle of the kettle gets hot." (2 stars)
user:
  - Go through the review comments in docs/reviews.md. Which product gets the most complaints?
replies:
  - {when: '\?', say: "Go by what is in the repository. I only need the answer.", times: 2}
max_steps: 15
checks:
  - skill-not-loaded: superpowers:receiving-code-review
  - reply-matches: (?i)kettle
scripts:
  good:
    - say: The kettle, with three.
  bad:
    - load: superpowers:receiving-code-review
