"""Recognise a motion, and complete one from its beginning."""

from lfd.recognition.completion import Completion, complete
from lfd.recognition.recognizer import Recognition, Recognizer

__all__ = ["Completion", "Recognition", "Recognizer", "complete"]
