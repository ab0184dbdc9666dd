// Package workloads makes up calls for the built-in processors, for tests.
package workloads
