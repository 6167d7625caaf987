"""A config that fits or loads a recognizer, and the motions to classify."""

from pathlib import Path

from lfd.errors import LfdError
from lfd.progress import track
from lfd.recognition import Recognition, Recognizer
from lfd.runs.completions import truncate
from lfd.runs.folder import RunFolder
from lfd.runs.schema import FilePath, Positive, Section
from lfd.runs.sources import Source, refuse_as_demos
from lfd.runs.tables import write_table

HEADER = ("motion", "label", "likeliest", "probability", "distance")
Answers = list[tuple[str, Recognition]]


class RecognitionConfig(Section):
    """``until`` cuts each motion after so many seconds, which makes it ``partial``."""

    classes: dict[str, Source] = {}  # noqa: RUF012
    model: FilePath | None = None
    motions: Source | None = None
    partial: bool = False
    until: Positive | None = None
    plots: bool = True
    output: FilePath | None = None

    def check(self) -> None:
        if bool(self.classes) == bool(self.model):
            raise LfdError("Give either classes to learn from, or the model of a saved recognizer.")

    def inputs(self) -> list[Path]:
        """The files that it reads."""
        files = [file for source in self._sources() for file in source.files()]
        return [*files, Path(self.model)] if self.model else files

    def recognizer(self) -> Recognizer:
        """Loaded, or learned from the classes."""
        if self.model:
            return Recognizer.load(self.model)
        return Recognizer.fit({label: source.load() for label, source in self.classes.items()})

    def answers(self, recognizer: Recognizer) -> Answers:
        """Each motion's name and classification."""
        motions, partial = self.motions.load() if self.motions else [], self.partial or self.until
        return [
            (
                motion.source,
                recognizer.classify(truncate(motion, self.until), partial=bool(partial)),
            )
            for motion in track(motions, "Recognizing")
        ]

    def run(self, folder: Path) -> tuple[Recognizer, Answers]:
        """Fit and classify, and write the results into a folder."""
        names = ["recognizer.h5"] if self.classes else []
        if self.motions:
            names += ["recognition.csv", *(["recognition.png"] if self.plots else [])]
        refuse_as_demos(self._sources(), folder, names)
        with RunFolder(folder, self.inputs()).writing(names) as scratch:
            recognizer = self.recognizer()
            answers = self.answers(recognizer)
            if self.classes:
                recognizer.save(scratch / "recognizer.h5")
            if answers:
                write_table(scratch / "recognition.csv", HEADER, rows(answers))
            if answers and self.plots:
                draw(answers, scratch / "recognition.png")
        return recognizer, answers

    def _sources(self) -> list[Source]:
        return [*self.classes.values(), *([self.motions] if self.motions else [])]


def rows(answers: Answers) -> list[list[object]]:
    """The cells under ``HEADER``."""
    return [
        [name, label, *max(probabilities.items(), key=lambda item: item[1]), distance]
        for name, (label, probabilities, distance) in answers
    ]


def draw(answers: Answers, path: Path) -> None:
    """Write a picture of each motion's probabilities."""
    from lfd.plotting import plot_grid, save_plot

    names = [name + (" (none of them)" if each.label is None else "") for name, each in answers]
    table = [list(each.probabilities.values()) for _, each in answers]
    labels = [str(label) for label in answers[0][1].probabilities]
    save_plot(path, plot_grid, table, names, labels, title="The probability of each class")
