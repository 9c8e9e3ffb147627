"""Units that several layers share."""

DAY_S = 86_400
