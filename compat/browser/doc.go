// Package browser runs the web console in headless Chromium, which it finds on
// PATH, against clusters of real processes.
package browser
