"""Kevin Hillstrom's MineThatData e-mail trial (2008), scored out of fold by two models.

python score.py [FILE]        # downloads the file if none is given; needs scikit-learn
uplift-assets evaluate study.toml
"""

import sys

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

URL = "http://www.minethatdata.com/Kevin_Hillstrom_MineThatData_E-MailAnalytics_DataMiningChallenge_2008.03.20.csv"
ARMS = {"No E-Mail": "control", "Mens E-Mail": "mens", "Womens E-Mail": "womens"}
MODELS = {
    "tree": DecisionTreeClassifier(max_depth=2, random_state=0),
    "logistic": make_pipeline(StandardScaler(), LogisticRegression()),
}

customers = pd.read_csv(sys.argv[1] if len(sys.argv) > 1 else URL)
features = pd.get_dummies(customers[["recency", "history", "mens", "womens", "zip_code", "newbie", "channel"]])
scored = customers[["visit", "spend", "channel"]].assign(
    arm=customers["segment"].map(ARMS), fold=np.random.default_rng(0).integers(5, size=len(customers))
)
# One model for each arm. A customer's predictions come from models that never saw that customer.
for fold in range(5):
    held_out = scored["fold"] == fold
    for arm in ARMS.values():
        training = ~held_out & (scored["arm"] == arm)
        for name, model in MODELS.items():
            fitted = clone(model).fit(features[training], scored.loc[training, "visit"])
            scored.loc[held_out, f"{name}_{arm}"] = fitted.predict_proba(features[held_out])[:, 1]
scored.to_parquet("scored.parquet")
