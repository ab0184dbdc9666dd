// Package compat runs the Nacos Go client, unmodified, against clusters of real
// processes. It is a module of its own, so that the client stays out of users' builds.
package compat
