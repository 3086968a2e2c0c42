"""What ExplAIn is compared with (§4.4), and two more that a sceptic would ask for."""
