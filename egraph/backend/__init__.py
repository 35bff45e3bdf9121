"""Running egglog. No other folder imports it, or knows how its versions differ."""
