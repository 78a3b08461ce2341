"""The compiled rules. Python validates every input first: nothing here checks a bound."""
