package db

// MigrateFrom is Migrate for a program with other migrations.
var MigrateFrom = migrate
