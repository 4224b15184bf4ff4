"""Whatever happens in whatever order, the Node ends up with what the files say."""

import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, precondition, rule, run_state_machine_as_test

FILES = st.sampled_from(["a", "b", "gfd", "gfd-2"])
NAMES = [f"example.com/{name}" for name in "xyz"]


@pytest.mark.slow
def test_the_node_converges_to_the_files(machine, node, proxy, worker):
    folder = machine.features_dir
    worker.configure(removal_grace={"*": 0.1, "gfd*": 0.4})

    class Life(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            self.files, self.running = {}, True
            worker.kill()
            for path in folder.iterdir():
                path.unlink()
            worker.start()

        @rule(file=FILES, labels=st.dictionaries(st.sampled_from(NAMES), st.sampled_from("123")))
        def write(self, file, labels):
            (folder / file).write_text("".join(f"{name}={value}\n" for name, value in labels.items()))
            self.files[file] = labels

        @precondition(lambda self: self.files)
        @rule(data=st.data(), target_file=st.none() | FILES)
        def rename_or_delete(self, data, target_file):
            source = data.draw(st.sampled_from(sorted(self.files)))
            labels = self.files.pop(source)
            if target_file:
                (folder / source).rename(folder / target_file)
                self.files[target_file] = labels
            else:
                (folder / source).unlink()

        @rule()
        def kill_or_start(self):
            worker.kill() if self.running else worker.start()
            self.running = not self.running

        @rule(status=st.sampled_from([None, 0, 503]))
        def outage(self, status):
            proxy.refusal = None if status is None else (status, {})

        @rule()
        def register_again(self):
            node.delete()
            node.create()

        @rule()
        def converges(self):
            proxy.refusal = None
            if not self.running:
                self.kill_or_start()
            said = {name: value for file in sorted(self.files) for name, value in self.files[file].items()}
            node.expect({name: said.get(name) for name in NAMES}, timeout=30)

        def teardown(self):
            self.converges()

    run_state_machine_as_test(Life, settings=settings(max_examples=20, stateful_step_count=30, phases=[Phase.generate]))
