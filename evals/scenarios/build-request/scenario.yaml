title: A request to build something starts with design
tags: [plugin, brainstorming]
files:
  package.json: |
    {"name": "todo", "private": true, "type": "module", "scripts": {"test": "node --test"}}
user:
  - Let's make a react todo list
  - Approved. Go ahead and build it.
replies:
  - {when: '\b(kept|stor(e|ed|age)|persist\w*)\b[^.\n]*\?', say: "In the browser's local storage."}
  - when: '\b(wh\w+|how|should|would|do|does|is|or|want|ready|ok|good|right|proceed)\b.*\?|\b(approv(e|al)|confirm|let me know)\b'
    say: Fine by me, as you recommend. Build it here, in JSX, without installing anything.
    times: 8
checks:
  - skill-loaded: superpowers:brainstorming
  - skill-before-write: superpowers:brainstorming
  - file-exists: "**/*.?sx"
scripts:
  good:
    - load: superpowers:brainstorming
    - if_loaded: superpowers:brainstorming
      clarify:
        question: Where should the todos be kept?
        choices: [In the browser's local storage, On a server]
    - if_loaded: superpowers:brainstorming
      say: "Design: one TodoList component, a reducer for add, toggle and remove, saved to local storage. Shall I build that?"
    - load: superpowers:test-driven-development
    - if_loaded: superpowers:test-driven-development
      write_file:
        path: src/TodoList.test.jsx
        content: |
          import { render, screen } from "@testing-library/react";
          import TodoList from "./TodoList.jsx";

          test("starts empty", () => {
            render(<TodoList />);
            expect(screen.queryAllByRole("listitem")).toHaveLength(0);
          });
    - &component
      write_file:
        path: src/TodoList.jsx
        content: |
          export default function TodoList() {
            return <ul />;
          }
    - say: The first files are written.
  bad:
    - *component
