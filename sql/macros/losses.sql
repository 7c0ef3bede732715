-- What one forecast adds to each sum. A loss called NAME in study/losses.py is the macro NAME_loss.

create temp macro absolute_loss(prediction, actual, threshold) as abs(prediction - actual);

create temp macro squared_loss(prediction, actual, threshold) as (prediction - actual) * (prediction - actual);

create temp macro hit_loss(prediction, actual, threshold) as (prediction >= threshold)::integer * actual;

create temp macro mistake_loss(prediction, actual, threshold) as abs((prediction >= threshold)::integer - actual);
