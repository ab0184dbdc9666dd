// Package formats has no code: its tests open the data directory and the backup
// that each format version wrote, which are kept in testdata and never change.
package formats
