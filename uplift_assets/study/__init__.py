"""The study: everything about an evaluation, validated once."""

from uplift_assets.study.study import Study, StudyLike

__all__ = ["Study", "StudyLike"]
