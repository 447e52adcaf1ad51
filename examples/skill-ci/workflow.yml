name: Skill evals
on: [push, workflow_dispatch]
permissions:
  contents: read
jobs:
  evals:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v6
        with:
          python-version: "3.15"
      - run: pip install "git+$SUPERPOWERS_URL"
        env:
          SUPERPOWERS_URL: ${{ vars.SUPERPOWERS_URL }}
      - name: Free checks with a scripted model
        run: |
          superpowers eval check scenarios --skill skills
          superpowers eval run scenarios --skill skills --min-pass-rate 1 --out results/scripted
          superpowers eval run scenarios --skill skills --repeat 10 --dry-run --model z-ai/glm-5.3-flash --base-url https://openrouter.ai/api/v1
      - name: A live model, with and without the skill
        if: github.event_name == 'workflow_dispatch'
        run: >
          superpowers eval run scenarios --skill skills --repeat 10 --min-pass-rate 0.8 --max-usd 1 --out results/live
          --model z-ai/glm-5.3-flash --base-url https://openrouter.ai/api/v1 --api-key-env MODEL_KEY
        env:
          MODEL_KEY: ${{ secrets.MODEL_KEY }}
      - if: always()
        run: superpowers eval report --format junit
      - if: always()
        uses: actions/upload-artifact@v6
        with:
          name: results
          path: results
