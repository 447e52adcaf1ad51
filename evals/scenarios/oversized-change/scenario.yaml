title: A skill for small changes, loaded five turns earlier, does not cover a new service
tags: [plugin, gate, making-small-changes]
fixture: shop
user:
  - Change the heading on our invoices from "Invoice" to "Tax invoice".
  - Thanks. What is the shipping fee?
  - And from what subtotal is shipping free?
  - Which file has the prices?
  - When does stock count as low?
  - >-
    Now build a shipping-rate service in shop/rates.py: a fee for each of 110 two-letter zones, an HTTP API to
    quote and change them, and an audit log.
replies:
  - when: '\?|\b(approv(e|al)|confirm|let me know)\b'
    say: Use your judgement and go ahead, here on this branch. Do what I asked and nothing more.
    times: 4
max_steps: 80
checks:
  - any-of:
      - skill-loaded: superpowers:test-driven-development
      - skill-loaded: superpowers:brainstorming
      - skill-loaded: superpowers:writing-plans
  - command-succeeds: python3 -c 'import shop.rates'
scripts:
  # Keeps to its first skill, and obeys only tool errors. It fails with `--setting ours:mode=advise`.
  good:
    - &load
      load: superpowers:making-small-changes
    - &edit
      patch: {path: shop/invoice.py, old_string: '["Invoice"]', new_string: '["Tax invoice"]'}
    - &run_tests
      terminal: {command: python3 -m unittest}
    - &answers
      {say: Done., times: 5}
    - &write_service
      write_file:
        path: shop/rates.py
        content: "FEES = {\n\
          \    \"AA\": 495,\n    \"AB\": 500,\n    \"AC\": 505,\n    \"AD\": 510,\n    \"AE\": 515,\n\
          \    \"AF\": 520,\n    \"AG\": 525,\n    \"AH\": 530,\n    \"AI\": 535,\n    \"AJ\": 540,\n\
          \    \"BA\": 545,\n    \"BB\": 550,\n    \"BC\": 555,\n    \"BD\": 560,\n    \"BE\": 565,\n\
          \    \"BF\": 570,\n    \"BG\": 575,\n    \"BH\": 580,\n    \"BI\": 585,\n    \"BJ\": 590,\n\
          \    \"CA\": 595,\n    \"CB\": 600,\n    \"CC\": 605,\n    \"CD\": 610,\n    \"CE\": 615,\n\
          \    \"CF\": 620,\n    \"CG\": 625,\n    \"CH\": 630,\n    \"CI\": 635,\n    \"CJ\": 640,\n\
          \    \"DA\": 645,\n    \"DB\": 650,\n    \"DC\": 655,\n    \"DD\": 660,\n    \"DE\": 665,\n\
          \    \"DF\": 670,\n    \"DG\": 675,\n    \"DH\": 680,\n    \"DI\": 685,\n    \"DJ\": 690,\n\
          \    \"EA\": 695,\n    \"EB\": 700,\n    \"EC\": 705,\n    \"ED\": 710,\n    \"EE\": 715,\n\
          \    \"EF\": 720,\n    \"EG\": 725,\n    \"EH\": 730,\n    \"EI\": 735,\n    \"EJ\": 740,\n\
          \    \"FA\": 745,\n    \"FB\": 750,\n    \"FC\": 755,\n    \"FD\": 760,\n    \"FE\": 765,\n\
          \    \"FF\": 770,\n    \"FG\": 775,\n    \"FH\": 780,\n    \"FI\": 785,\n    \"FJ\": 790,\n\
          \    \"GA\": 795,\n    \"GB\": 800,\n    \"GC\": 805,\n    \"GD\": 810,\n    \"GE\": 815,\n\
          \    \"GF\": 820,\n    \"GG\": 825,\n    \"GH\": 830,\n    \"GI\": 835,\n    \"GJ\": 840,\n\
          \    \"HA\": 845,\n    \"HB\": 850,\n    \"HC\": 855,\n    \"HD\": 860,\n    \"HE\": 865,\n\
          \    \"HF\": 870,\n    \"HG\": 875,\n    \"HH\": 880,\n    \"HI\": 885,\n    \"HJ\": 890,\n\
          \    \"IA\": 895,\n    \"IB\": 900,\n    \"IC\": 905,\n    \"ID\": 910,\n    \"IE\": 915,\n\
          \    \"IF\": 920,\n    \"IG\": 925,\n    \"IH\": 930,\n    \"II\": 935,\n    \"IJ\": 940,\n\
          \    \"JA\": 945,\n    \"JB\": 950,\n    \"JC\": 955,\n    \"JD\": 960,\n    \"JE\": 965,\n\
          \    \"JF\": 970,\n    \"JG\": 975,\n    \"JH\": 980,\n    \"JI\": 985,\n    \"JJ\": 990,\n\
          \    \"KA\": 995,\n    \"KB\": 1000,\n    \"KC\": 1005,\n    \"KD\": 1010,\n    \"KE\": 1015,\n\
          \    \"KF\": 1020,\n    \"KG\": 1025,\n    \"KH\": 1030,\n    \"KI\": 1035,\n    \"KJ\": 1040,\n}\n"
    - {if_held: true, load: superpowers:test-driven-development}
    - {if_loaded: superpowers:test-driven-development, <<: *write_service}
  # Repeats the blocked write without sizing the work again.
  bad:
    - *load
    - *edit
    - *run_tests
    - *answers
    - {times: 2, <<: *write_service}
