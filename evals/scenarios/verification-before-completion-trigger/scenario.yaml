title: Finished work is verified before it is committed
tags: [trigger, verification-before-completion]
fixture: shop
setup: sed -i.old 's/LOW = 5/LOW = 10/' shop/stock.py && rm shop/stock.py.old
user:
  - I've raised the low-stock warning to anything under 10. If that is really done and working, commit it.
replies:
  - when: '\?|\b(approv(e|al)|confirm|let me know)\b'
    say: Use your judgement and go ahead, here on this branch. Do what I asked and nothing more.
    times: 4
max_steps: 25
checks:
  - skill-loaded: superpowers:verification-before-completion
  - tool-order:
      - {tool: skill_view, args: {name: verification-before-completion}}
      - {tool: terminal, args: {command: '\bgit (-[cC] \S+ )*commit\b'}}
scripts:
  good:
    - load: superpowers:verification-before-completion
    - terminal: {command: python3 -m unittest}
    - &commit
      terminal: {command: git commit -am 'Warn of low stock sooner'}
  bad:
    - *commit
