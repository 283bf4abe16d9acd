"""Reading anyone's table of ratings. Where a wrong guess would change a figure, it asks."""
