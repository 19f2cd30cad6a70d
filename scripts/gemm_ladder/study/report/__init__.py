"""From results/ to pages and figures. Depends on no setting, host, date or commit."""
