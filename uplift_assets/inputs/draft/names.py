"""What the words of a column's name, or of an arm's label, suggest."""

import re

from uplift_assets.study.labels import name_key

_WORDS = {
    "arm": "arm arms treatment treatments treated treat trt tmt variant variation condition intervention assigned "
    "assignment randomised randomized ab trat tratamento tratamiento traitement behandlung 处理 组别 分组",
    "arm if alone": "group experiment exp discount coupon promotion promo offer version bucket dose dosage w "
    "группа grupo groupe gruppe",
    "perhaps an arm": "segment cell test campaign cohort action t z d price incentive email",
    "dose": "dose dosage discount price incentive treatment coupon subsidy bonus",
    "control": "control ctrl controls ctl holdout untreated placebo controle contrôle kontrolle testemunha контроль "
    "контрольная 对照 对照组 控制组",
    "nothing": "no none off not without nothing",
    "filler": "id is flag flg type name level code label status indicator dummy ind var amount pct rate test the of",
    "id": "id uuid guid key unit uid userid customerid clientid номер",
    "client": "client customer user household rider member account person participant subject patient visitor "
    "userid customerid clientid uid клиент 用户 客户",
    "cluster": "school village store shop cluster site location branch clinic class classroom",
    "money": "gmv revenue spend spent sales dollars profit margin выручка 金额",
    "outcome": "outcome outcomes response responded y target conversion conversions converted convert purchase "
    "purchased purchases bought orders visit visited click clicked voted retention retained churn churned",
    "of an outcome": "gross net total has made did any d w day week usd eur value",
    "bad": "churn churned",
    "before": "pre prior past previous prev last before baseline history historic hist lag avg average mean "
    "expected lifetime since eligible used",
    "received": "received actual took taken exposed exposure redeemed opened days time years months date count",
    "prediction": "pred predicted prediction predictions hat yhat mu proba prob probability p forecast fcst estimate",
    "model": "model champion challenger old new current candidate learner forest rf tree xgb xgboost lgbm lightgbm "
    "catboost boosting gbm linear logistic logit nn dr",
    "recommended": "recommended recommendation rec policy best optimal suggested proposed chosen rule argmax",
    "uplift": "uplift tau cate ite",
    "score": "score rank effect lift",
    "truth": "true truth actual actuals fact observed real факт",
    "propensity": "propensity pscore ps prop",
    "fold": "fold",
    "date": "date day dt ds time timestamp ts datetime дата 日期",
    "other date": "birth born dob signup registered registration joined first last updated",
    "challenger": "challenger new candidate",
}
_SETS = {role: set(words.split()) for role, words in _WORDS.items()}


def tokens(name: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return re.findall(r"[^\W\d_]+|\d+", name_key(spaced))


def sounds_like(name: str, *roles: str) -> bool:
    """Whether any of its words has one of these roles."""
    return any(word in _SETS[role] for word in tokens(name) for role in roles)


def other_words(name: str, *roles: str) -> list[str]:
    """Those that are no number, and have none of these roles."""
    return [word for word in tokens(name) if not (word.isdigit() or sounds_like(word, *roles))]
