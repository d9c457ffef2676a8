// Package e2e tests Steward's real programs, as processes that can be signalled and killed.
package e2e
