"""The compiled mathematics: each loss, optimizer, schedule, average and model, defined once."""
