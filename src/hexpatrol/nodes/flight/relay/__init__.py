"""Carries a flight between computers, sealed with the fleet's keys.

A flight's nodes never leave the loopback interface. One relay on each computer forwards their
messages and orders, and takes from the network only what another holder of the keys has just sent.
"""
